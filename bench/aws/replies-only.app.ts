import { bank } from '../workers/bank.js';

export default bank({ replies: 'only' });
