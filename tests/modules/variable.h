#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

// A variable of the job's `env`.
inline std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) throw std::runtime_error(name + " is not set");
  return value;
}
