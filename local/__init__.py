"""The local stack: the CDK app on an emulator, beside a model server. Start at `stack`."""
