// The form that PyTorch's exports take: buffer views and fences, and no declaration.

util.func public @later(%view: !hal.buffer_view, %wait: !hal.fence, %signal: !hal.fence) -> !hal.buffer_view
    attributes {iree.abi.model = "coarse-fences", iree.abi.stub} {
  %x = hal.tensor.import wait(%wait) => %view : !hal.buffer_view -> tensor<4xf32>
  %y = arith.addf %x, %x : tensor<4xf32>
  %ready = hal.tensor.barrier join(%y : tensor<4xf32>) => %signal : !hal.fence
  %result = hal.tensor.export %ready : tensor<4xf32> -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}
