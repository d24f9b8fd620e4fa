"""Cases, and what is done with them: the gate, runs and replays."""
