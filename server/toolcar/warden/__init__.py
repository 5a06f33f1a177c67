"""The process that forks, watches and kills workers.

It has never loaded gRPC or user code, so a fork of it is as clean as a fresh interpreter and
far quicker. It outlives a killed front just long enough to kill all that the workers started.
"""
