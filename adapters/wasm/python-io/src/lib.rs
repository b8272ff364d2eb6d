//! The component that serves `witling:python/host`, and is plugged into the interpreter.
//!
//! It holds the handles of a call's requests, so that none is ever in the interpreter's snapshot.

use witling_io::{self as io, Pairs};

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit", "../../python/interpreter/interpreter.wit"],
    inline: "
        package witling:python-io;
        world python-io {
            import witling:internal/script;
            export witling:python/host;
        }
    ",
    generate_all,
});

struct Host;

export!(Host);

impl exports::witling::python::host::Guest for Host {
    fn log(level: String, message: String) {
        io::log(&level, &message);
    }

    fn environment() -> Pairs {
        wasip2::cli::environment::get_environment()
    }

    fn program() -> Vec<u8> {
        witling::internal::script::program()
    }

    fn start_call(tool: String, args: String) -> u32 {
        io::start_call(&tool, &args)
    }

    fn finish_call(id: u32) -> (String, String) {
        let (status, text) = io::finish_call(id);
        (status.into(), text)
    }

    fn start_request(
        method: String,
        url: String,
        headers: Pairs,
        has_body: bool,
        length: Option<u64>,
    ) -> Result<u32, String> {
        let id = io::new_request(&method, &url, headers, has_body)?;
        io::send(id, length).inspect_err(|_| io::close(id))?;
        Ok(id)
    }

    fn upload(id: u32, bytes: Vec<u8>) -> Option<u32> {
        io::upload(id, &bytes).map(|taken| taken as u32)
    }

    fn end_upload(id: u32) {
        io::end_upload(id);
    }

    fn response(id: u32) -> Result<Option<(u16, String, Pairs)>, String> {
        // Python's clients decode bodies themselves.
        let head = io::response(id, false)?;
        Ok(head.map(|(status, reason, _, headers)| (status, reason.into(), headers)))
    }

    fn download(id: u32) -> Result<Option<Vec<u8>>, String> {
        io::download(id)
    }

    fn wait(events: Vec<(u32, bool)>, timeout_ms: Option<f64>) -> Vec<u32> {
        io::wait(&events, timeout_ms)
    }

    fn close(id: u32) {
        io::close(id);
    }

    fn close_all() {
        io::close_all();
    }
}
