// As PyTorch exports it. IREE makes main and main$async of it, and records no declaration.

!four = !torch.vtensor<[4],f32>

func.func @main(%x: !four) -> !four {
  %0 = torch.aten.neg %x : !four -> !four
  return %0 : !four
}
