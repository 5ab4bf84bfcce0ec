rankrun_test(tensor SOURCES shard_test.cc slice_test.cc LIBRARIES rankrun_tensor)
