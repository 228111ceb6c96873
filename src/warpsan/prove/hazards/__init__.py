"""From one thread's trace to the conditions under which two threads clash."""
