//! One contract for every file system, and the records that are read through them.

use ferroflow_files::record::{Compression, Reader, Writer};
use ferroflow_files::{fs, resolve};
use ferroflow_tensor::{Code, Result};

fn code<T>(result: Result<T>) -> Option<Code> {
    result.err().map(|status| status.code())
}

fn keeps_the_contract(root: &str) -> Result<()> {
    let system = resolve(root)?;
    let [directory, file, missing, below_file] =
        ["a/b", "a/b/x.txt", "a/no", "a/b/x.txt/y"].map(|p| format!("{root}/{p}"));
    fs::create_dir_all(&directory)?;
    fs::create_dir_all(&directory)?;
    fs::write(&file, b"a longer text")?;
    fs::write(&file, b"one")?;
    let mut appending = system.create(&file, true)?;
    appending.append(b" two")?;
    appending.close()?;
    assert_eq!(fs::read(&file)?, b"one two");
    assert_eq!((fs::stat(&file)?.len, fs::stat(&file)?.is_dir, fs::stat(&directory)?.is_dir), (7, false, true));

    let (reading, mut buffer) = (fs::open(&file)?, [0; 5]);
    assert_eq!([reading.read_at(4, &mut buffer)?, reading.read_at(99, &mut buffer)?], [3, 0]);
    assert_eq!(code(reading.read_exact_at(4, &mut buffer)), Some(Code::OutOfRange));

    let absent = [
        code(fs::open(&missing)),
        code(fs::stat(&missing)),
        code(fs::children(&missing)),
        code(fs::remove_file(&missing)),
        code(fs::remove_dir(&missing)),
        code(fs::rename(&missing, &file)),
    ];
    assert_eq!(absent, [Some(Code::NotFound); 6]);
    let misused = [
        code(fs::open(&directory)),
        code(fs::create(&directory)),
        code(fs::create(&below_file)),
        code(fs::children(&file)),
        code(fs::remove_dir(&file)),
        code(fs::remove_dir(&directory)),
        code(fs::create_dir_all(&file)),
        code(fs::rename(&file, &format!("{root}/a"))),
    ];
    assert_eq!(misused, [Some(Code::FailedPrecondition); 8]);
    assert_eq!(code(system.create_dir(&directory)), Some(Code::AlreadyExists));

    let other = format!("{directory}/y.txt");
    fs::write(&other, b"")?;
    assert_eq!(fs::children(&format!("{root}/a"))?, ["b"]);
    assert_eq!(fs::glob(&format!("{root}/*/?/[x-y].*"))?, [&*file, &other]);
    fs::rename(&file, &other)?;
    assert_eq!((fs::exists(&file)?, fs::read(&other)?.len()), (false, 7));
    fs::remove_file(&other)?;
    fs::remove_dir(&directory)?;
    assert!(!fs::exists(&directory)?);
    Ok(())
}

#[test]
fn every_file_system_keeps_the_contract() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let local = directory.path().display();
    [&format!("{local}/plain"), &format!("file://{local}/uri"), "ram://contract"]
        .into_iter()
        .try_for_each(keeps_the_contract)
}

#[test]
fn an_unknown_scheme_is_named() {
    let status = fs::read("tape://drive/model").unwrap_err();
    assert_eq!(status.code(), Code::Unimplemented);
    assert!(status.message().contains("'tape'"));
}

#[test]
fn records_come_back_or_are_reported_lost() -> Result<()> {
    let (path, records) = ("ram://records", [vec![], vec![5; 200_000], b"last".to_vec()]);
    let read_all = |compression| {
        let mut reader = Reader::open(path, compression)?;
        std::iter::from_fn(|| reader.record().transpose()).collect::<Result<Vec<_>>>()
    };
    for compression in [Compression::Zlib, Compression::Gzip, Compression::None] {
        let mut writer = Writer::create(path, compression)?;
        records.iter().try_for_each(|record| writer.write(record))?;
        writer.close()?;
        assert_eq!(read_all(compression)?, records);
    }
    let mut bytes = fs::read(path)?;
    fs::write(path, &bytes[..1000])?;
    assert_eq!(code(read_all(Compression::None)), Some(Code::DataLoss));
    bytes[1000] ^= 1;
    fs::write(path, &bytes)?;
    assert_eq!(code(read_all(Compression::None)), Some(Code::DataLoss));
    Ok(())
}
