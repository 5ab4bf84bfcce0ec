module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: tensor<2xi32> {mhlo.sharding = "{devices=[2]0,1}"}, %empty: tensor<0x2xf64>)
      -> (tensor<2xi32> {mhlo.sharding = "{replicated}"}, tensor<ui32>, tensor<0x2xf64>) {
    %id = stablehlo.replica_id : tensor<ui32>
    return %x, %id, %empty : tensor<2xi32>, tensor<ui32>, tensor<0x2xf64>
  }
}
