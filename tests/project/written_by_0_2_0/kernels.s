	.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"
	.type exchange,@function
exchange:
	ds_write_b32 v1, v0
	s_barrier
	ds_read_b32 v0, v2
	s_endpgm
