"""The ways in and out: Lambda's handlers, the HTTP API, the S3 inbox and the export of traces."""
