"""Nomad's job JSON, to and from the model. Keys, units and blanks follow from the model's declarations."""

from roust_protocol.nomad_json.decoding import decode_job
from roust_protocol.nomad_json.encoding import encode_job, same_job

__all__ = ["decode_job", "encode_job", "same_job"]
