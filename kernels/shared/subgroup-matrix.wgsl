// Subgroup matrices are read from and written to arrays of vec4u, which hold eight f16 or four f32.
// Offsets and strides count those vectors.

alias Left = subgroup_matrix_left<f16, MATRIX_K, MATRIX_M>;
alias Right = subgroup_matrix_right<f16, MATRIX_N, MATRIX_K>;
alias Sums = subgroup_matrix_result<f32, MATRIX_N, MATRIX_M>;

struct Thread {
  @builtin(local_invocation_index) index: u32,
  @builtin(subgroup_id) subgroup: u32,
}

// The workgroup is sized for the largest subgroups. Smaller ones are more numerous, and the extra ones repeat work.
fn subgroupOf(thread: Thread) -> u32 {
  return thread.subgroup % SUBGROUPS;
}
