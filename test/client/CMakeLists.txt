# An outside project that uses an installed runtime. It enables no C++, which the package must bring.

cmake_minimum_required(VERSION 3.16)
project(Client LANGUAGES C)
set(CMAKE_C_STANDARD 99)
add_compile_options(-Wall -Wextra -pedantic -Werror)

find_package(Ridgeline 0.1 REQUIRED)

add_executable(shared client.c)
target_link_libraries(shared PRIVATE Ridgeline::runtime)

add_executable(static client.c)
target_link_libraries(static PRIVATE Ridgeline::runtime_static)

add_executable(generate_shared generate.c)
target_link_libraries(generate_shared PRIVATE Ridgeline::generation)

add_executable(generate_static generate.c)
target_link_libraries(generate_static PRIVATE Ridgeline::generation_static)
