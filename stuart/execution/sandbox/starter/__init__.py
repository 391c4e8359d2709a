"""The program that runs before a command which needs Landlock, ports or services.

It runs apart from Stuart and imports only the standard library, and as little of that as it can:
each import delays the command.
"""
