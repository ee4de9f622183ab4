// Runs much of the stb libraries, the same way on every run.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_SPRINTF_IMPLEMENTATION
#define STB_DXT_IMPLEMENTATION
#include <stdio.h>
#include <string.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_sprintf.h>
#include <stb/stb_dxt.h>
static unsigned char file[1 << 20], pixels[48 * 40 * 3];
static int used;
static void put(void *context, void *data, int size) { memcpy(file + used, data, size); used += size; }
int main(void) {
  for (int i = 0; i < sizeof pixels; i++) pixels[i] = i * i / 97 % 7 ? i / 5 : 200;
  for (int format = 0; format < 4; format++) {
    int w, h, n; char text[200]; unsigned char block[16];
    used = 0;
    if (format == 0) stbi_write_png_to_func(put, 0, 48, 40, 3, pixels, 0);
    if (format == 1) stbi_write_jpg_to_func(put, 0, 48, 40, 3, pixels, 80);
    if (format == 2) stbi_write_bmp_to_func(put, 0, 48, 40, 3, pixels);
    if (format == 3) stbi_write_tga_to_func(put, 0, 48, 40, 3, pixels);
    unsigned char *back = stbi_load_from_memory(file, used, &w, &h, &n, 4);
    stb_compress_dxt_block(block, back + 700, 1, 2);
    stbsp_sprintf(text, "%d %5.3f %s %x %g", used, w / 7.0, "ok", back[99] + block[9], h * 1e30);
    puts(text);
  }
}
