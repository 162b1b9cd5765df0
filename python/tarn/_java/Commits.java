package tarn;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.UUID;
import org.apache.hadoop.fs.FSDataOutputStreamBuilder;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Creates a commit's file as Tarn's stores do: of the writers that race for a name, only one succeeds. */
public final class Commits {
    private static final String IF_ABSENT = "fs.option.create.conditional.overwrite";

    /** Throws FileAlreadyExistsException if another writer has the name. */
    public static void create(FileSystem store, Path path, byte[] content) throws IOException {
        Path whole = store.makeQualified(path);
        if (whole.toUri().getScheme().equals("file")) {
            link(Paths.get(whole.toUri().getPath(), new String[0]), content);
        } else if (store.hasPathCapability(whole, IF_ABSENT)) {
            putIfAbsent(store, whole, content);
        } else {
            throw new UnsupportedOperationException("cannot commit \"" + whole + "\" with Spark: its Hadoop connector "
                + "has no conditional write, so it could overwrite a concurrent commit\n"
                + "hint: In S3, use hadoop-aws 3.4.2 or later. Elsewhere, write without Spark, or use a catalog that "
                + "decides the commits.");
        }
    }

    public static byte[] read(FileSystem store, Path path) throws IOException {
        InputStream in = store.open(path);
        try {
            return in.readAllBytes();
        } finally {
            in.close();
        }
    }

    /** Unlike a rename, a hard link never replaces a file. */
    private static void link(java.nio.file.Path path, byte[] content) throws IOException {
        java.nio.file.Path temporary = path.resolveSibling("." + path.getFileName() + "." + UUID.randomUUID() + ".tmp");
        FileOutputStream out = new FileOutputStream(temporary.toFile());
        try {
            out.write(content);
            out.getFD().sync();
            Files.createLink(path, temporary);
        } finally {
            out.close();
            temporary.toFile().delete();
        }
        FileChannel folder = FileChannel.open(path.getParent(), new OpenOption[0]);
        try {
            folder.force(true);
        } finally {
            folder.close();
        }
    }

    private static void putIfAbsent(FileSystem store, Path path, byte[] content) throws IOException {
        try {
            FSDataOutputStreamBuilder builder = store.createFile(path);
            builder.must(IF_ABSENT, true);
            OutputStream out = (OutputStream) builder.build();
            out.write(content);
            out.close();
        } catch (IOException failure) {
            // A request that is repeated after a lost reply is refused too, so only the content tells who won.
            if (!store.exists(path)) throw failure;
            if (!Arrays.equals(read(store, path), content)) throw new FileAlreadyExistsException(path.toString());
        }
    }
}
