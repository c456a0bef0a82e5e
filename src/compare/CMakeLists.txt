winnow_part(compare PUBLIC winnow_device)
# Even a development build would crawl without this. The vector types never cross a call, so their ABI is moot.
target_compile_options(winnow_compare PRIVATE -O2 -Wno-psabi)
if(WINNOW_HAS_CUDA)
  target_sources(winnow_compare PRIVATE cuda/gpu_comparer.cpp)
  winnow_embed_kernels(winnow_compare compare_kernels cuda/compare_kernels.cu)
endif()
