// Sharded as torch_xla and older JAX write it. Rank 1 holds the first half of the argument.
func.func @main(%x: tensor<4xi32> {mhlo.sharding = "{devices=[2]1,0}"})
    -> (tensor<4xi32> {mhlo.sharding = "{devices=[2]0,1}"},
        tensor<4xi32> {mhlo.sharding = "{replicated}"}) {
  %y = stablehlo.negate %x : tensor<4xi32>
  return %y, %x : tensor<4xi32>, tensor<4xi32>
}
