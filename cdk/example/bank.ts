import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Sagaline } from 'sagaline/cdk';
import app from '../../examples/bank/sagaline.app.js';

const cdk = new App();
new Sagaline(new Stack(cdk, 'Bank'), 'Sagas', { app, entry: 'examples/bank/sagaline.app.ts' });
Validations.of(cdk).addPlugins(new AwsSolutionsChecks(cdk));
