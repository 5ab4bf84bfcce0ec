#pragma once

#include <string>
#include <string_view>

#include "operator/api/field.h"

// Kinds of value that several of a spec's fields have.
namespace rankrun {

// Text that is handed to C interfaces, where a NUL would cut it short.
std::string read_c_text(const Field& field, size_t max_length);

// A URI with its placeholders. It is checked for the last rank, which has the longest expansion.
std::string read_uri(const Field& field, std::string_view job_name, int last_rank);

// A URI that is the same for all ranks.
std::string read_shared_uri(const Field& field, std::string_view job_name);

}  // namespace rankrun
