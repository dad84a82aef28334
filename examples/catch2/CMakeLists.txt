cmake_minimum_required(VERSION 3.25)
project(catch2_example LANGUAGES CXX)

# Uses an installed qref, or fetches it if given -DQREF_GIT_URL=...
if(QREF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(qref GIT_REPOSITORY ${QREF_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(qref)
else()
  find_package(qref 0.1 REQUIRED)
endif()
find_package(Catch2 REQUIRED)

add_executable(catch2_example main.cc rescale_test.cc)
target_link_libraries(catch2_example PRIVATE qref::qref Catch2::Catch2)

enable_testing()
add_test(NAME catch2_example COMMAND catch2_example)
