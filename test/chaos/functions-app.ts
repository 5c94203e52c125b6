import { chaosApp } from './app.js';

export default chaosApp(JSON.parse(process.env.CHAOS_BUILD));
