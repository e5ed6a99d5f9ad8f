"""The job specification, and the records that the cluster keeps."""
