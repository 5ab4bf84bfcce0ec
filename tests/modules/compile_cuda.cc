// compile_cuda SOURCE CAPABILITY: prints the cubin that a rank on such a GPU would load.

#include <iostream>

#include "common/base/fd.h"
#include "worker/runtime/tvm/nvrtc.h"

int main(int argc, char** argv) {
  using namespace rankrun;
  using worker::runtime::compile_cuda;
  if (argc != 3) return 2;
  try {
    std::cout << compile_cuda(read_file(argv[1], 1 << 24), argv[2]);
    return 0;
  } catch (const Error& error) {
    std::cerr << name_of(error.reason()) << ": " << error.what() << '\n';
    return 1;
  }
}
