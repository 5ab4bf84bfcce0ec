// Two replicas of two partitions, and each of StableHLO's ways to group them.

!one = tensor<1xi32>

module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: !one) -> (tensor<ui32>, tensor<ui32>, tensor<2xi32>, tensor<4xi32>, tensor<2xi32>, !one) {
    %replica = stablehlo.replica_id : tensor<ui32>
    %partition = stablehlo.partition_id : tensor<ui32>
    %replicas = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64,
      replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!one) -> tensor<2xi32>
    %both = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
      replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!one) -> tensor<4xi32>
    %flat = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64,
      channel_handle = #stablehlo.channel_handle<handle = 2, type = 1>, use_global_device_ids,
      replica_groups = dense<[[0, 3], [1, 2]]> : tensor<2x2xi64>} : (!one) -> tensor<2xi32>
    %partitions = "stablehlo.collective_permute"(%x) {
      channel_handle = #stablehlo.channel_handle<handle = 3, type = 1>,
      source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>} : (!one) -> !one
    return %replica, %partition, %replicas, %both, %flat, %partitions
      : tensor<ui32>, tensor<ui32>, tensor<2xi32>, tensor<4xi32>, tensor<2xi32>, !one
  }
}
