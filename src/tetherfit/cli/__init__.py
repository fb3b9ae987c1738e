"""The command line. A module a command: parse, call the library, print."""
