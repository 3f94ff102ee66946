"""Steps that contain steps. Each module has the phases that its state machine names.

A phase returns its machine's next route. It keeps nothing between invocations, so a new
execution can go through them all again and find the finished children waiting.
"""
