// Each rank's share of the total: its shard divided by the sum of all four shards.
func.func @main(%shard: tensor<4xf32>) -> tensor<4xf32> {
  %total = "stablehlo.all_reduce"(%shard) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  %share = stablehlo.divide %shard, %total : tensor<4xf32>
  return %share : tensor<4xf32>
}
