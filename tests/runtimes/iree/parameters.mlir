util.global private @weight = #flow.parameter.named<"model"::"weight"> : tensor<4xf32>
util.global private @bias = #flow.parameter.named<"model"::"bias"> : tensor<4xf32>
util.global private @scale = #flow.parameter.named<"scale"> : tensor<4xf32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %weight = util.global.load @weight : tensor<4xf32>
  %bias = util.global.load @bias : tensor<4xf32>
  %scale = util.global.load @scale : tensor<4xf32>
  %0 = arith.mulf %x, %weight : tensor<4xf32>
  %1 = arith.addf %0, %bias : tensor<4xf32>
  %2 = arith.mulf %1, %scale : tensor<4xf32>
  return %2 : tensor<4xf32>
}
