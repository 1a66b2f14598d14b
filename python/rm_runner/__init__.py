"""The interface of rm-runner 0.1.0, carried out by rrun. New programs get more from `import rrun`."""

from rm_runner.ec2_runner import EC2RemoteRunner, Summary

__all__ = ["EC2RemoteRunner", "Summary"]
