#pragma once

#include <string>

namespace rankrun::worker::supervisor {

// Removes all that is in a folder, whatever its permissions. It follows no link, and leaves alone
// what is mounted below, which may be a user's volume, and what another user owns.
void clear_folder(const std::string& path);

}  // namespace rankrun::worker::supervisor
