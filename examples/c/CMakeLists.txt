cmake_minimum_required(VERSION 3.25)
project(c_example LANGUAGES C CXX)  # A static qref needs the C++ linker.

# Uses an installed qref, or fetches it if given -DQREF_GIT_URL=...
if(QREF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(qref GIT_REPOSITORY ${QREF_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(qref)
else()
  find_package(qref 0.1 REQUIRED)
endif()

add_executable(c_example main.c)
target_link_libraries(c_example PRIVATE qref::qref)

enable_testing()
add_test(NAME c_example COMMAND c_example)
