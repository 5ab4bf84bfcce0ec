#pragma once

#include <cstddef>
#include <cstdint>

// The CRD repeats those that its schema can state. Lengths count characters, as it does.
namespace rankrun::inline api {

inline constexpr size_t kMaxManifestBytes = size_t{1} << 20;
inline constexpr size_t kMaxWorkerJobBytes = 1'000'000;  // It must fit in a Secret.
inline constexpr size_t kMaxNameLength = 63;             // It must fit in a label's value.
inline constexpr size_t kMaxPoolNameLength = 58;         // So must its holder's.
inline constexpr int kMaxRanks = 16384;
inline constexpr int kMaxPods = 4096;
inline constexpr size_t kMaxUrisPerList = 1024;
inline constexpr size_t kMaxUriLength = 4096;
inline constexpr size_t kMaxJobUriBytes = size_t{32} << 20;  // As collisions.h counts them.
inline constexpr size_t kMaxManifestUriBytes = size_t{256} << 20;
inline constexpr size_t kMaxFunctionLength = 256;
inline constexpr size_t kMaxCommandWords = 256;
inline constexpr size_t kMaxCommandWordLength = 32000;
inline constexpr size_t kMaxFiles = 64;             // Of spec.files, and of a runtime's parameters.
inline constexpr size_t kMaxFolderFiles = 100'000;  // Of a job's or an item's folder outputs.
inline constexpr size_t kMaxRequirements = 1024;
inline constexpr size_t kMaxPackages = 1024;  // That they resolve to.
inline constexpr size_t kMaxPathLength = 1024;
inline constexpr size_t kMaxWordLength = 256;  // Of a driver or a scope.
inline constexpr size_t kMaxMeshAxes = 16;
inline constexpr int kMaxTensorAxes = 64;
inline constexpr size_t kMaxArguments = 256;  // Of spec.arguments, and of spec.results.
inline constexpr size_t kMaxKeyLength = 1024;
inline constexpr int64_t kMaxZeros = int64_t{1} << 48;
inline constexpr int kMaxItems = 1'000'000;
inline constexpr size_t kMaxItemNames = 10'000;
inline constexpr size_t kMaxItemNameLength = 200;
inline constexpr int kMaxRepeat = 10'000;
inline constexpr int kMaxSamples = 500'000;  // Of all ranks together.
inline constexpr size_t kMaxEnvVars = 256;
inline constexpr size_t kMaxEnvNameLength = 256;
inline constexpr size_t kMaxEnvValueLength = 32000;  // In UTF-8 too, Linux can pass it on.
inline constexpr int kMaxKeptCheckpoints = 1000;
inline constexpr int kMaxSpares = 256;
inline constexpr int64_t kMaxSeconds = INT32_MAX;

inline constexpr size_t kMaxFailureMessageBytes = 2048;
inline constexpr size_t kMaxFailureStacksBytes = 8192;
inline constexpr size_t kMaxStatusNameBytes = 253;  // Of a pod, node, signal, stage or address.
inline constexpr size_t kMaxTimings = 32;

}  // namespace rankrun::inline api
