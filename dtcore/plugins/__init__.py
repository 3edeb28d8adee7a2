"""Loading the classes that a user names as `module:Class`, and fingerprinting their code."""
