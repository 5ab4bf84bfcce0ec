# Libraries that several folders use. A folder finds those that only it needs.

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# RANKRUN_WHEELS is the folder that holds the wheels of .dev/env/build.txt.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
set(RANKRUN_WHEELS ${Python_SITELIB})

# The environment of .dev/env/frameworks.*. Only the target framework_examples needs it installed.
cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH frameworks OUTPUT_VARIABLE RANKRUN_FRAMEWORKS)
