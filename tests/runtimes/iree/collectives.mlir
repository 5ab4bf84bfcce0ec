// For four ranks: what the conformance table does not ask of `rankrun compile`.

!block = tensor<2x4x2xi32>

func.func @dimensions(%x: !block, %y: tensor<2x?xf64>)
    -> (tensor<2x4x4xi32>, tensor<2x?xf64>, tensor<2x1x2xi32>, tensor<2x2x4xi32>, tensor<8x1x2xi32>) {
  %0 = "stablehlo.all_gather"(%x) {all_gather_dim = 2 : i64, replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>}
    : (!block) -> tensor<2x4x4xi32>
  %1 = "stablehlo.all_gather"(%y) {all_gather_dim = 1 : i64, replica_groups = dense<[[2, 1, 0, 3]]> : tensor<1x4xi64>}
    : (tensor<2x?xf64>) -> tensor<2x?xf64>
  %2 = "stablehlo.reduce_scatter"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.xor %b, %a : tensor<i32>
      stablehlo.return %c : tensor<i32>
  }) {scatter_dimension = 1 : i64, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (!block) -> tensor<2x1x2xi32>
  %3 = "stablehlo.all_to_all"(%x) {split_dimension = 1 : i64, concat_dimension = 2 : i64, split_count = 2 : i64,
    replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>} : (!block) -> tensor<2x2x4xi32>
  %4 = "stablehlo.all_to_all"(%x) {split_dimension = 1 : i64, concat_dimension = 0 : i64, split_count = 4 : i64,
    replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (!block) -> tensor<8x1x2xi32>
  return %0, %1, %2, %3, %4 : tensor<2x4x4xi32>, tensor<2x?xf64>, tensor<2x1x2xi32>, tensor<2x2x4xi32>, tensor<8x1x2xi32>
}

func.func @reductions(%u: tensor<?xui32>, %v: tensor<ui32>, %flags: tensor<8xi1>, %small: tensor<2xi8>, %z: tensor<2xcomplex<f32>>)
    -> (tensor<?xui32>, tensor<ui32>, tensor<8xi1>, tensor<2xi32>, tensor<2xcomplex<f32>>) {
  %0:2 = "stablehlo.all_reduce"(%u, %v) ({
    ^bb0(%a: tensor<ui32>, %b: tensor<ui32>):
      %c = stablehlo.maximum %a, %b : tensor<ui32>
      stablehlo.return %c : tensor<ui32>
  }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<?xui32>, tensor<ui32>) -> (tensor<?xui32>, tensor<ui32>)
  %1 = "stablehlo.all_reduce"(%flags) ({
    ^bb0(%a: tensor<i1>, %b: tensor<i1>):
      %c = stablehlo.or %a, %b : tensor<i1>
      stablehlo.return %c : tensor<i1>
  }) {replica_groups = dense<[[0, 1, 3], [2, -1, -1]]> : tensor<2x3xi64>} : (tensor<8xi1>) -> tensor<8xi1>
  %2 = "stablehlo.all_reduce"(%small) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (tensor<2xi8>) -> tensor<2xi32>
  %3 = "stablehlo.all_reduce"(%z) ({
    ^bb0(%a: tensor<complex<f32>>, %b: tensor<complex<f32>>):
      %c = stablehlo.multiply %a, %b : tensor<complex<f32>>
      stablehlo.return %c : tensor<complex<f32>>
  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  return %0#0, %0#1, %1, %2, %3 : tensor<?xui32>, tensor<ui32>, tensor<8xi1>, tensor<2xi32>, tensor<2xcomplex<f32>>
}

func.func private @rotate(%x: tensor<i32>) -> tensor<i32> {
  %0 = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1], [1, 2], [2, 3], [3, 0]]> : tensor<4x2xi64>}
    : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

// Passes the replica id round a ring `steps` times, then along a chain.
func.func @ring(%steps: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %id = stablehlo.replica_id : tensor<ui32>
  %start = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
  %end:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %y = func.call @rotate(%x) : (tensor<i32>) -> tensor<i32>
    stablehlo.return %next, %y : tensor<i32>, tensor<i32>
  }
  %chain = "stablehlo.collective_permute"(%end#1) {source_target_pairs = dense<[[0, 1], [1, 2], [3, 3]]> : tensor<3x2xi64>}
    : (tensor<i32>) -> tensor<i32>
  return %end#1, %chain : tensor<i32>, tensor<i32>
}
