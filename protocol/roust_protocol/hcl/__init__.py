"""Nomad's HCL job files. Text is parsed, evaluated to a body of plain values, and decoded to the model."""

from roust_protocol.hcl.reader import JobFile, load_config, load_job, read_job

__all__ = ["JobFile", "load_config", "load_job", "read_job"]
