/* Every process runs the code that registers ops, which is spread over the whole library. The kernel maps code in
   stretches of 64 KB, so it would bring most of the library into memory with it. This keeps it together. */
SECTIONS {
  .text.register : { *(.text.*ferroflow*8register* .text.*8Registry*) }
} INSERT BEFORE .text;
