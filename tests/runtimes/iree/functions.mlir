// Functions without collectives, for IREE's own compiler.

func.func @mixed(%a: tensor<?x3xf32>, %b: tensor<2xi1>, %c: tensor<2xf16>, %d: tensor<2xui32>, %e: tensor<i64>)
    -> (tensor<i64>, tensor<2xui32>, tensor<2xf16>, tensor<2xi1>, tensor<?x3xf32>) {
  %0 = stablehlo.multiply %a, %a : tensor<?x3xf32>
  %1 = stablehlo.not %b : tensor<2xi1>
  %2 = stablehlo.add %c, %c : tensor<2xf16>
  %3 = stablehlo.not %d : tensor<2xui32>
  return %e, %3, %2, %1, %0 : tensor<i64>, tensor<2xui32>, tensor<2xf16>, tensor<2xi1>, tensor<?x3xf32>
}

func.func @unusual(%a: tensor<2xbf16>, %b: tensor<2xcomplex<f32>>, %count: i32, %scale: f32, %flag: i1)
    -> (tensor<2xbf16>, tensor<2xcomplex<f32>>, i32, f32, i1) {
  %0 = stablehlo.add %a, %a : tensor<2xbf16>
  %1 = arith.muli %count, %count : i32
  %2 = arith.addf %scale, %scale : f32
  return %0, %b, %1, %2, %flag : tensor<2xbf16>, tensor<2xcomplex<f32>>, i32, f32, i1
}

func.func @twice(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = stablehlo.add %x, %x : tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

func.func @constant() -> tensor<2xi32> {
  %0 = stablehlo.constant dense<[4, 2]> : tensor<2xi32>
  return %0 : tensor<2xi32>
}
