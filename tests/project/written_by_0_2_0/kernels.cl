kernel void diverge(global int* out) {
  if (get_local_id(0) < 3) barrier(CLK_LOCAL_MEM_FENCE);
}
