"""The work that a sweep still lacks, and the messages between the driver and its workers."""
