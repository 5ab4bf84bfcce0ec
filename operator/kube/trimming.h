#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rankrun::kube {

// The JSON text with every list emptied that directly follows one of these keys, at any depth.
// Passing over a list takes a fraction of the time and none of the memory of parsing it.
std::string with_empty_lists(std::string_view json, std::span<const std::string_view> keys);

}  // namespace rankrun::kube
