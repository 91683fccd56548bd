"""One module for each command: it reads the options, calls the job and prints what came of it."""
