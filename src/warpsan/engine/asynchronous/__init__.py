"""Operations that go on beside the threads that issued them."""
