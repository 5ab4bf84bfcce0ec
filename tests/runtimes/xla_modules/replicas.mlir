// For two replicas, a count that it does not state.

func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {
  %sum = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<f64>, %b: tensor<f64>):
      %c = stablehlo.add %a, %b : tensor<f64>
      stablehlo.return %c : tensor<f64>
  }) {
    replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>,
    channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
    use_global_device_ids
  } : (tensor<2xf64>) -> tensor<2xf64>
  return %sum : tensor<2xf64>
}

func.func @wide(%x: tensor<2xf64> {tf.aliasing_output = 0 : i32}, %n: tensor<i64>,
                %h: tensor<2xbf16>, %p: tensor<2xi1>)
    -> (tensor<2xf64>, tensor<i64>, tensor<2xbf16>, tensor<2xi1>, tensor<ui32>) {
  %sum = func.call @main(%x) : (tensor<2xf64>) -> tensor<2xf64>
  %negated = stablehlo.negate %n : tensor<i64>
  %square = stablehlo.multiply %h, %h : tensor<2xbf16>
  %not = stablehlo.not %p : tensor<2xi1>
  %id = stablehlo.replica_id : tensor<ui32>
  return %sum, %negated, %square, %not, %id
    : tensor<2xf64>, tensor<i64>, tensor<2xbf16>, tensor<2xi1>, tensor<ui32>
}

func.func @endless(%x: tensor<2xf64>) -> tensor<2xf64> {
  %last = stablehlo.while(%y = %x) : tensor<2xf64>
  cond {
    %first = stablehlo.slice %y [0:1] : (tensor<2xf64>) -> tensor<1xf64>
    %scalar = stablehlo.reshape %first : (tensor<1xf64>) -> tensor<f64>
    %finite = stablehlo.is_finite %scalar : (tensor<f64>) -> tensor<i1>
    stablehlo.return %finite : tensor<i1>
  } do {
    %sum = func.call @main(%y) : (tensor<2xf64>) -> tensor<2xf64>
    stablehlo.return %sum : tensor<2xf64>
  }
  return %last : tensor<2xf64>
}

func.func @any_length(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.add %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @on_cuda(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = stablehlo.custom_call @cusolver_getrf_ffi(%x) {api_version = 4 : i32, backend_config = {}}
    : (tensor<3xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

func.func @of_tuple(%x: tuple<tensor<3xf32>>) -> tuple<tensor<3xf32>> {
  return %x : tuple<tensor<3xf32>>
}
