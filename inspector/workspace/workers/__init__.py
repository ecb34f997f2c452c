"""The parent's side of running code: choosing an interpreter, starting a worker and talking to it."""
