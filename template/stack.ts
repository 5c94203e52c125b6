import { App, Stack } from 'aws-cdk-lib';
import { Sagaline } from 'sagaline/cdk';
import app from './sagaline.app.js';

const stack = new Stack(new App(), 'Shop');

new Sagaline(stack, 'Sagas', { app, entry: 'sagaline.app.ts' });
