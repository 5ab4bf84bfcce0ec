rankrun_test(tensor SOURCES shard_test.cc LIBRARIES rankrun_tensor)
