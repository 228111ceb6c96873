"""The static check of wait counters and cache invalidation around barriers in AMDGPU assembly."""
