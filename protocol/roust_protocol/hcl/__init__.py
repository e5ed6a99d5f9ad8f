"""Nomad's job files. HCL is evaluated and decoded to Nomad's JSON, which is decoded to the model."""

from roust_protocol.hcl.reader import JobFile, load_config, load_job, output_job, parse_job, read_job

__all__ = ["JobFile", "load_config", "load_job", "output_job", "parse_job", "read_job"]
