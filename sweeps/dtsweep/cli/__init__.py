"""The command line. `app` and `*_commands` declare the commands, and the other modules do them.

A command imports its module only when it runs, so that `--help` and completion are quick.
"""
