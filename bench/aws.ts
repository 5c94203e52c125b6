// Counts a synthesised stack's calls against the local stand-ins. README.md has the commands.
await import(process.argv[2] === 'burst' ? './aws/burst.js' : './aws/monthly.js');
