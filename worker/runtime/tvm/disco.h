#pragma once

namespace rankrun {

// Registers the global functions of TVM's Disco, to which R.ccl lowers, on the rank's communicator.
// A worker is a rank, and all ranks are one group.
void define_disco();

}  // namespace rankrun
