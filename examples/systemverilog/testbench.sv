// Checks a design's outputs against qref's, through DPI. Run it with +model=testdata/tile.nnapi.textproto.
module testbench;
  import "DPI-C" function chandle qref_context_create();
  import "DPI-C" function string qref_message(chandle ctx);
  import "DPI-C" function int qref_model_load(chandle ctx, string path, output chandle model);
  import "DPI-C" function int qref_interpreter_create(chandle ctx, chandle model, output chandle interpreter);
  import "DPI-C" function int qref_set_input_bytes(chandle ctx, chandle interpreter, string name, byte data[8],
                                                   longint byte_size);
  import "DPI-C" function int qref_run(chandle ctx, chandle interpreter);
  import "DPI-C" function int qref_get_tensor(chandle ctx, chandle interpreter, string name, output chandle tensor);
  import "DPI-C" function int qref_compare(chandle ctx, byte actual[8], longint byte_size, chandle expected);

  chandle ctx, model, interpreter, expected;
  string path;
  byte x[8] = '{10, 20, 30, 40, 0, 0, 0, 0};
  byte multiples[8] = '{1, 0, 0, 0, 2, 0, 0, 0};
  byte from_the_design[8] = '{11, 22, 11, 22, 33, 44, 33, 44};

  function automatic void check(int status);
    if (status != 0) $fatal(1, "%s", qref_message(ctx));
  endfunction

  initial begin
    if ($value$plusargs("model=%s", path) == 0) $fatal(1, "+model=PATH is missing");
    ctx = qref_context_create();
    check(qref_model_load(ctx, path, model));
    check(qref_interpreter_create(ctx, model, interpreter));
    check(qref_set_input_bytes(ctx, interpreter, "input0", x, 4));
    check(qref_set_input_bytes(ctx, interpreter, "input1", multiples, 8));
    check(qref_run(ctx, interpreter));
    check(qref_get_tensor(ctx, interpreter, "output0", expected));
    check(qref_compare(ctx, from_the_design, 8, expected));
    $display("%s", qref_message(ctx));
    $finish;
  end
endmodule
