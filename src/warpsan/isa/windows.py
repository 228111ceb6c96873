"""Where shared and local memory appear among generic addresses. Other spaces use generic addresses as is."""

# Above every address that a Linux process can have, so no host pointer is mistaken for one of these.
SHARED_WINDOW = 0x0001_0001_0000_0000
LOCAL_WINDOW = 0x0001_0002_0000_0000
WINDOW_BITS = 32
