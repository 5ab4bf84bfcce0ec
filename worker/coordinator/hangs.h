#pragma once

#include <cstdint>
#include <optional>

#include "worker/protocol/messages.h"

// Whom a group's ranks wait for in a framework's collectives, by their stacks.
namespace rankrun::worker::coordinator {

// The Stall, if some rank has waited for more than `seconds`.
std::optional<Failure> hang_in(const Stacks& stacks, int64_t seconds);

// The failure that explains this echo, or else the echo's own.
Failure cause_of(const Failed& echo, const Stacks& stacks);

Failure with_stacks(Failure failure, const Stacks& stacks);

}  // namespace rankrun::worker::coordinator
